rule slide_metrics:
    """Apply the threshold; count, measure and find the hotspot."""
    input:
        RUN.inputs("metrics", ancient, layout.SCORES, layout.COUNTABLE),
    output:
        slide_file(layout.MITOSES),
        slide_file(layout.COUNTED),
        slide_file(layout.QUPATH),
        record_file("metrics"),
    params:
        stage="metrics",
        settings=RUN.plan.params["metrics"],
        key=RUN.key("metrics"),
    log:
        log_file("metrics"),
    benchmark:
        benchmark_file("metrics")
    group:
        "slide"
    priority: 6
    threads: SETTINGS.jobs.threads
    resources:
        mem_mb=RUN.memory_mb,
        runtime=RUN.runtime("metrics"),
    conda:
        "../envs/run.yaml"
    shell:
        STAGE


rule cohort_metrics:
    """Gather the records of all slides into the cohort's tables."""
    input:
        lambda wildcards: RUN.table_inputs(workflow.dag_settings.targets, ancient),
    output:
        layout.SLIDES_TABLE,
        layout.PATIENTS_TABLE,
    params:
        key=RUN.table_key,
    log:
        layout.log_file("_cohort", "metrics"),
    benchmark:
        layout.benchmark_file("_cohort", "metrics")
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    shell:
        "{sys.executable:q} -P -m metaphase.cohort.tables > {log:q} 2>&1"
