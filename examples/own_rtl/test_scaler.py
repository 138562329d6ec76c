"""Runs the requantizer's bench on scaler.v from pytest."""

from scaler_design import design


def test_scaler(npu_bench):
    npu_bench(design, test=["random", "ties"])
