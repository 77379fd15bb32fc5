"""What the HTML report needs besides its results: the tables of its answers, and rehearsals."""
