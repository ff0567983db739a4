"""Networks and data on which an algorithm is likeliest to break."""

from hypothesis import strategies as st


@st.composite
def networks_and_data(draw, directed):
    agents = draw(st.integers(1, 7))
    agent = st.integers(0, agents - 1)

    def variances(*levels):
        return st.lists(st.sampled_from(levels), min_size=agents, max_size=agents) | st.just(0)

    return {
        "network": {
            "agents": agents,
            "links": draw(st.lists(st.tuples(agent, agent), max_size=14)),
            "directed": draw(directed),
        },
        "data": {
            "dim": draw(st.integers(1, 3)),
            "complex": draw(st.booleans()),
            "noise_var": draw(variances(0, 1e-12, 0.01, 1e6)),
            "regressor_var": draw(variances(0, 1e-12, 1, 2)),
            **draw(st.sampled_from([{}, {"model": 0}])),
        },
    }
