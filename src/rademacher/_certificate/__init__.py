"""The certificate: its record, the ledger of delta, saving and loading."""
