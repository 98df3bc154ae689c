"""The mitotic score of Nottingham grading. Its cut-offs were set for people at microscopes, not for these models."""

CUT_OFFS_PER_MM2 = 3.65, 7.3


def nottingham_score(count: int, area_mm2: float) -> int:
    return 1 + sum(count / area_mm2 > cut_off for cut_off in CUT_OFFS_PER_MM2)
