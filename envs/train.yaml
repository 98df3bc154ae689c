# For `metaphase train`. From the checkout: conda env create -n metaphase-train -f envs/train.yaml
channels:
  - conda-forge
dependencies:
  - python =3.12
  - pip
  - pip:
      - ..[train]
