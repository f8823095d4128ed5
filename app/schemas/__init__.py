"""The models of the API, shared by the server and the client. They need pydantic alone."""
