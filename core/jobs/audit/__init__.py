"""Audits: report on decisions that were made elsewhere, or by a stored model."""
