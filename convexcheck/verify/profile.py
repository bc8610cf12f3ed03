"""The claims that make up a profile: what is asked of a loss when its author asks nothing."""

CLAIMS = ("convex", "strongly_convex(?)", "smooth(?)", "lipschitz(?)")
