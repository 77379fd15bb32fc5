from trl_compat.worker import preload


def test_a_package_with_no_module_of_its_name_is_not_imported():
    """A failed import makes the warm parent start again, and import the whole stack twice."""
    modules = preload.modules_for([], ["pillow", "math-verify", "pytest"])

    assert modules == [*preload.modules_for([]), "pytest"]
