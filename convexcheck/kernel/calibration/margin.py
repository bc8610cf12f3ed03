"""Binary margin losses."""
