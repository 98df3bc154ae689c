rule tile_slide:
    """Decode the tissue once, into HDF5 tiles."""
    input:
        RUN.inputs("tiles", ancient, layout.TISSUE),
    output:
        (slide_file(layout.TILES) if SETTINGS.tiles.keep else temp(slide_file(layout.TILES))),
        slide_file(layout.CLAM),
        slide_file(layout.TRIDENT),
        record_file("tiles"),
    params:
        python=PYTHON,
        stage="tiles",
        settings=RUN.plan.params["tiles"],
        key=RUN.key("tiles"),
    log:
        log_file("tiles"),
    benchmark:
        benchmark_file("tiles")
    group:
        "slide"
    priority: 2
    threads: SETTINGS.jobs.threads
    resources:
        mem_mb=RUN.memory_mb,
        runtime=RUN.runtime("tiles"),
    conda:
        "../envs/run.yaml"
    shell:
        STAGE
