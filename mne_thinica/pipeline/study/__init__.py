"""Many recordings on disk: inputs, running, outputs and their summary."""
