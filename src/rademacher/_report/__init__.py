"""Results as text, HTML, frames and plots."""
