"""The paper's online support vector regression, as the model of the next n steps."""
