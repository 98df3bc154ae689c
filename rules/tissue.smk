rule tissue_mask:
    """Find the tissue in the thumbnail."""
    input:
        RUN.inputs("tissue", ancient, layout.THUMBNAIL),
    output:
        slide_file(layout.TISSUE),
        slide_file(layout.SPOILED),
        record_file("tissue"),
    params:
        python=PYTHON,
        stage="tissue",
        settings=RUN.plan.params["tissue"],
        key=RUN.key("tissue"),
    log:
        log_file("tissue"),
    benchmark:
        benchmark_file("tissue")
    group:
        "slide"
    priority: 1
    threads: SETTINGS.jobs.threads
    resources:
        mem_mb=RUN.memory_mb,
        runtime=RUN.runtime("tissue"),
    conda:
        "../envs/run.yaml"
    shell:
        STAGE
