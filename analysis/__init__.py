"""Tables, figures and the HTML report, from result folders alone."""
