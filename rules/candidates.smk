rule find_candidates:
    """Search the tiles for anything that could be a mitosis."""
    input:
        RUN.inputs("candidates", ancient, layout.TILES),
    output:
        slide_file(layout.CANDIDATES),
        slide_file(layout.COUNTABLE),
        slide_file(layout.NUCLEI),
        slide_file(layout.BLURRED),
        record_file("candidates"),
    params:
        python=PYTHON,
        stage="candidates",
        settings=RUN.plan.params["candidates"],
        key=RUN.key("candidates"),
    log:
        log_file("candidates"),
    benchmark:
        benchmark_file("candidates")
    group:
        "slide"
    priority: 4
    threads: SETTINGS.jobs.threads
    resources:
        mem_mb=RUN.memory_mb,
        runtime=RUN.runtime("candidates"),
    conda:
        "../envs/run.yaml"
    shell:
        STAGE
