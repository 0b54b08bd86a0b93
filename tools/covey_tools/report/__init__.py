"""report.html: one self-contained page that plays a run back."""
