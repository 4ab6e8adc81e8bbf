"""The places other than a plain local checkout where trials can run."""
