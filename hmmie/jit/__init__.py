"""Numba decorators, SIMD intrinsics and hash tables for compiled code."""
