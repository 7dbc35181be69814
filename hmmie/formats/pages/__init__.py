"""Positioned words from PDF files and OCR, and their reading order."""
