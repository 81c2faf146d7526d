"""Arrays, frames and sparse matrices become codes and targets. Every input check is here."""
