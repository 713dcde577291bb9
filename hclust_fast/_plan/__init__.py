"""A request, the costs that decide its route, and the run that follows the route."""
