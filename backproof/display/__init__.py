"""What people read: reports, safe terminal text, and progress."""
