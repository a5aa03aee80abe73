"""Tables, exports and checks, all made from stored tracks."""
