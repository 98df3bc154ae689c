rule dataset:
    """Sample each slide's tiles into shards, split by patient. Shards are no outputs: Snakemake would delete them."""
    input:
        dataset_inputs,
    output:
        RUN.at(f"{layout.DATASET}/{layout.DATASET_CHECKSUMS}"),
    params:
        python=PYTHON,
    log:
        cohort_log_file("dataset"),
    benchmark:
        cohort_benchmark_file("dataset")
    threads: SETTINGS.dataset.threads
    resources:
        mem_mb=lambda wildcards, threads, attempt: (1000 + 500 * threads) * attempt,
        runtime=lambda wildcards, attempt: (10 + len(RUN.plan.entries) // 10) * attempt,
    conda:
        "../envs/run.yaml"
    shell:
        "exec > {log:q} 2>&1; {params.python} -m metaphase.dataset {threads} $PPID"
