"""Tables in; one checked, encoded, numeric sample out, with row labels kept."""
