"""Ray actors as an executor. A broker process talks to Ray, so that the user's process never imports it."""
