"""The known-truth study: validation procedures, scored where the future is known."""
