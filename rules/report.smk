rule slide_pictures:
    """Cut the pictures for the slide's page."""
    input:
        RUN.inputs("pictures", ancient, layout.MITOSES),
    output:
        slide_file(layout.PICTURES),
        record_file("pictures"),
    params:
        python=PYTHON,
        stage="pictures",
        settings=RUN.plan.params["pictures"],
        key=RUN.key("pictures"),
    log:
        log_file("pictures"),
    benchmark:
        benchmark_file("pictures")
    group:
        "slide"
    priority: 7
    threads: SETTINGS.jobs.threads
    resources:
        mem_mb=RUN.memory_mb,
        runtime=RUN.runtime("pictures"),
    conda:
        "../envs/run.yaml"
    shell:
        STAGE


rule cohort_report:
    """Write the pages of the report."""
    input:
        lambda wildcards: RUN.table_inputs(workflow.dag_settings.targets, ancient),
        RUN.at(layout.SLIDES_TABLE),
    output:
        RUN.at(layout.REPORT),
    params:
        python=PYTHON,
        key=RUN.table_key,
    log:
        cohort_log_file("report"),
    benchmark:
        cohort_benchmark_file("report")
    localrule: True
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    conda:
        "../envs/run.yaml"
    shell:
        "exec > {log:q} 2>&1; {params.python} -m metaphase.report"
