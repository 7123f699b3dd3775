import jax
import jax.numpy as jnp
import numpy as np
import pytest

from effcom import channels
from effcom.channels import send, straight_through


@pytest.mark.parametrize(
    ("spec", "setting"),
    [
        ("complex_awgn(2, power=peak)", "snr_db"),
        ("rician(2, coherence=1, correlation=0.5)", "snr_db"),
        ("packet(0.5, snr_trace([0], n=4))", "offset_db"),
        ("rayleigh(1, input='16qam', output=soft)", "snr_db"),
    ],
)
def test_outputs_and_gradients_are_finite_at_any_snr(spec, setting):
    channel, messages = channels.parse(spec), np.outer([0, 0.4, 1], np.ones(4)).repeat(4, 0).astype(np.float32)

    @jax.jit
    @jax.value_and_grad
    def total(inputs):
        return straight_through(channel.with_setting(setting, inputs[1]), 0, inputs[0]).sum()

    for snr_db in (-50.0, 0.0, 100.0):
        value, (by_message, by_snr) = total((messages, snr_db))
        assert np.isfinite([value, by_snr, *by_message.ravel()]).all()
        assert by_message.any()


def test_the_gradient_through_a_fade_is_the_fade():
    with_jacobian = jax.jit(jax.jacobian(lambda x: (send("rayleigh()", 0, x),) * 2, has_aux=True))
    jacobian, output = with_jacobian(jnp.array([0.1, 0.2]))
    real, imaginary = output[2:]
    np.testing.assert_allclose(jacobian[:2], [[real, -imaginary], [imaginary, real]], atol=1e-6)


def test_the_gradient_of_a_photon_count_is_that_of_its_mean():
    gradient = jax.jit(jax.grad(lambda x: send("poisson(3, 40, 0)", 0, x).sum()))(jnp.array([0, 0.5, 1]))
    np.testing.assert_allclose(gradient, 40)


@pytest.mark.parametrize(
    ("spec", "slope"),
    [("bsc(2, 0.1)", 0.8), ("z(2, 0.3)", 0.7), ("packet(0.5, bsc(2, 0.1))", 0.4), ("awgn(2, 0, bpsk)", -2)],
)
def test_straight_through_sends_hard_bits_with_the_slope_of_the_mean(spec, slope):
    def total(soft):
        output = straight_through(spec, 0, soft)
        return output[:, :2].sum(), output

    soft = np.tile(np.float32([0.2, 0.9]), (20_000, 1))
    gradient, output = jax.jit(jax.grad(total, has_aux=True))(soft)
    np.testing.assert_allclose(output, send(spec, 0, soft > 0.5), atol=1e-6)
    np.testing.assert_allclose(np.mean(np.asarray(gradient), 0), slope, atol=0.02)


def test_straight_through_on_letters_has_the_matrix_as_its_jacobian():
    matrix = np.array([[0.7, 0.2, 0.1], [0, 0.5, 0.5], [0, 1, 0]])
    jacobian = jax.jit(jax.jacobian(lambda x: straight_through(channels.dmc(matrix), 0, x)))(jnp.array([0.2, 0.5, 0.3]))
    np.testing.assert_allclose(jacobian.T, matrix, atol=1e-6)


@pytest.mark.parametrize(("soft", "complaint"), [([0.5, 2.0], "chances from 0 to 1"), ([0.5], r"ends in \(2,\)")])
def test_bad_soft_messages(soft, complaint):
    with pytest.raises(ValueError, match=complaint):
        straight_through("bsc(2)", 0, soft)
