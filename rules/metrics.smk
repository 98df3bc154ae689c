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
        python=PYTHON,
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
        report(RUN.at(layout.SLIDES_TABLE), category="Tables", labels={"one row for each": "slide"}),
        report(RUN.at(layout.PATIENTS_TABLE), category="Tables", labels={"one row for each": "patient"}),
    params:
        python=PYTHON,
        key=RUN.table_key,
    log:
        cohort_log_file("metrics"),
    benchmark:
        cohort_benchmark_file("metrics")
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    conda:
        "../envs/run.yaml"
    shell:
        "exec > {log:q} 2>&1; {params.python} -m metaphase.cohort.tables"
