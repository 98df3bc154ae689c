rule thumbnail:
    """Open the slide, settle its scale and write its thumbnail."""
    input:
        RUN.inputs("thumbnail", ancient),
    output:
        slide_file(layout.THUMBNAIL),
        record_file("thumbnail"),
    params:
        python=PYTHON,
        stage="thumbnail",
        settings=RUN.plan.params["thumbnail"],
        key=RUN.key("thumbnail"),
    log:
        log_file("thumbnail"),
    benchmark:
        benchmark_file("thumbnail")
    group:
        "slide"
    priority: 0
    threads: SETTINGS.jobs.threads
    resources:
        mem_mb=RUN.memory_mb,
        runtime=RUN.runtime("thumbnail"),
    conda:
        "../envs/run.yaml"
    shell:
        STAGE
