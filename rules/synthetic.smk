rule synthetic_tiles:
    """Write a few seeded, augmented tiles."""
    input:
        RUN.inputs("synthetic", ancient, layout.TILES),
    output:
        slide_file(layout.SYNTHETIC),
        record_file("synthetic"),
    params:
        python=PYTHON,
        stage="synthetic",
        settings=RUN.plan.params["synthetic"],
        key=RUN.key("synthetic"),
    log:
        log_file("synthetic"),
    benchmark:
        benchmark_file("synthetic")
    group:
        "slide"
    priority: 3
    threads: SETTINGS.jobs.threads
    resources:
        mem_mb=RUN.memory_mb,
        runtime=RUN.runtime("synthetic"),
    conda:
        "../envs/run.yaml"
    shell:
        STAGE
