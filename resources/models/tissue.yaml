format: 1
name: Metaphase tissue model
mpp: 40.0
threshold: 0.5
kind: tissue
finest_mpp: 8.0
network:
  file: tissue.onnx
  sha256: 7e820391b7ba078866ea0b75e10fefd6dd383369b164e12f64e0b1246cca0f2a
  mean:
  - 160.0
  - 160.0
  - 160.0
  std:
  - 1.0
  - 1.0
  - 1.0
  output: logits
tissue: 0
spoiled: 1
spoiled_threshold: 0.5
context_px: 64
multiple_px: 16
padding: mirror
licence: Apache-2.0; the credits below must go with the weights
training_data:
- 'Test thumbnails of histolab: Apache-2.0; one is from the TCGA Research Network (2 images)'
- 'Test thumbnails of HistoPrep: MIT (2 images)'
- 'Example thumbnails of HistoQC (Janowczyk et al. 2019): Clear BSD (3 images)'
- 'Pen-marked slides of PenAnnotationExtractor (Schüffler, Yarlagadda, Vanderbilt and Fuchs, J Pathol Inform 2021;12:9):
  MIT (172 images)'
- 'TUPAC16 thumbnails (Veta et al. 2019) from deroneriksson/python-wsi-preprocessing: Apache-2.0; TCGA Research Network
  (8 images)'
- 'IHC example of VALIS (Gatenbee et al. 2023): MIT (5 images)'
- 'NuInsSeg (Mahbod et al., Scientific Data 2024): CC BY 4.0 (320 images)'
- 'TNBC nuclei (Naylor, Laé, Reyal and Walter, doi:10.5281/zenodo.1175282): CC BY 4.0 (31 images)'
- 'NCT-CRC-HE-100K and CRC-VAL-HE-7K (Kather, Halama and Marx, doi:10.5281/zenodo.1214456): CC BY 4.0 (56 images)'
- TCGA tiles from KatherLab/mopadi (MIT) and histolab (Apache-2.0); TCGA Research Network (4 images)
- 'OCDC (Freire et al., doi:10.17632/9bsc36jyrt.1): CC BY 4.0 (10 images)'
- 'Oral cancer images (Rahman, Mahanta, Das and Sarma, doi:10.17632/ftmp4cvtmb.2): CC BY 4.0 (17 images)'
- 'Crops of OpenSlide''s test slides: free to use, change and distribute (3 images)'
- 'Sample fields of histolytics (HautaniemiLab): BSD-3-Clause (2 images)'
- 'Crops of OpenSlide''s CMU-1, from histolab: CC0 (3 images)'
- 'BRCA-M2C (Abousamra et al., ICCV 2021): BSD-3-Clause; cut from TCGA breast slides (TCGA Research Network) (64 images)'
- 'The encoder started from timm/mobilenetv3_small_100.lamb_in1k (ImageNet-1k): Apache-2.0'
notes:
- Research software, not a diagnostic device.
- The scores are means over the images of the val split, on which the design was chosen.
- The masks of the reference thumbnails are model-labelled, by colour rules.
scores:
  model-labelled masks:
    n_images: 38
    iou: 0.9599
    stained_kept: 0.9992
    outline_kept: 0.9365
    pen_on_glass_called: 0.0304
    clean_glass_called: 0.0002
    covered_tissue_spoiled: 0.9542
    clean_tissue_spoiled: 0.0006
    least_stained_kept: 0.9945
  composites:
    n_images: 300
    iou: 0.9585
    covered_tissue_spoiled: 0.691
    clean_tissue_spoiled: 0.0087
  int8:
    iou_lost: 0.0007
    time_over_float32: 0.94
