"""Names the fault behind wrong answers, or says where they are wrong."""
