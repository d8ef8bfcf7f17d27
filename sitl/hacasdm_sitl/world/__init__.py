"""What is out there: the courses, and what a camera sees of them."""
