"""The asv suite, and the data and peers that it shares with table.py."""
