"""An honest account of an audience: how good it is, and what it is made of."""
