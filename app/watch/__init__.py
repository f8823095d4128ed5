"""`lbph watch`: a client of the service that turns a camera's frames into arrivals."""
