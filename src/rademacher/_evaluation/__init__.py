"""Claims from true labels and the predictions or scores of a model."""
