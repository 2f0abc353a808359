"""Reading the spans and logs that other programs saved or sent."""
