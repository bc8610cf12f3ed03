"""The objects that users hold: thin fronts for the plain data of the layers below."""
