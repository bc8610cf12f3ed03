"""A formula in the terms of another library, and back."""
