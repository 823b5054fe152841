"""Real diffusers pipelines around tiny random models, against their own guidance."""

import pytest

from leastsurprise import InputError, guidance

diffusers = pytest.importorskip("diffusers", reason="needs the guidance extra")


@pytest.fixture(scope="module")
def stable(torch, device):
    torch.manual_seed(0)
    unet = diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(8,),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D",),
        up_block_types=("CrossAttnUpBlock2D",),
        cross_attention_dim=8,
        attention_head_dim=2,
        norm_num_groups=2,
    )
    scheduler = diffusers.DDIMScheduler(steps_offset=1, clip_sample=False)
    absent = dict.fromkeys(["text_encoder", "tokenizer", "safety_checker", "feature_extractor"])
    pipeline = diffusers.StableDiffusionPipeline(
        vae=tiny_vae(), unet=unet, scheduler=scheduler, requires_safety_checker=False, **absent
    ).to(device)
    prompt, negative = torch.randn(2, 2, 3, 8).to(device)
    inputs = {"prompt_embeds": prompt, "negative_prompt_embeds": negative, "output_type": "latent"}
    return pipeline, runner(torch, pipeline, inputs)


@pytest.fixture(scope="module")
def dit(torch, device):
    """Its conditional half comes first, and it predicts a variance too."""
    torch.manual_seed(0)
    transformer = diffusers.DiTTransformer2DModel(
        sample_size=4, num_layers=1, num_attention_heads=2, attention_head_dim=4, out_channels=8
    ).eval()
    pipeline = diffusers.DiTPipeline(transformer, tiny_vae(), diffusers.DDIMScheduler()).to(device)
    return pipeline, runner(torch, pipeline, {"class_labels": [1, 2], "output_type": "pt"})


def tiny_vae():
    return diffusers.AutoencoderKL(block_out_channels=(4,), norm_num_groups=2).eval()


def runner(torch, pipeline, inputs):
    def run(**options):
        generator = torch.Generator().manual_seed(1)
        images = pipeline(num_inference_steps=4, generator=generator, **inputs | options).images
        return torch.as_tensor(images).cpu().numpy()

    pipeline.set_progress_bar_config(disable=True)
    return run


def close(images):
    return pytest.approx(images, abs=1e-4 * float(abs(images).max()))


@pytest.mark.parametrize("kind", ["stable", "dit"])
@pytest.mark.parametrize("gamma", [1, 3])
def test_a_plain_gamma_equals_native_guidance(request, kind, gamma):
    pipeline, run = request.getfixturevalue(kind)
    before = run()
    with guidance.guiding(pipeline, gamma=gamma):
        guided = run()
    assert guided == close(run(guidance_scale=gamma))
    assert guided != close(before)
    assert (run() == before).all()


def test_rescaling_equals_native_rescaling(stable):
    pipeline, run = stable
    with guidance.guiding(pipeline, gamma=5, rescale=0.7):
        guided = run()
    assert guided == close(run(guidance_scale=5, guidance_rescale=0.7))


def test_an_interval_equals_switching_native_guidance_off_midway(stable):
    def switch_off(pipeline, step, timestep, tensors):
        if step == 1:  # The timesteps are 751, 501, 251 and 1.
            pipeline._guidance_scale = 1 + 1e-9
        return tensors

    pipeline, run = stable
    with guidance.guiding(pipeline, gamma=5, interval=(400, 1000)):
        guided = run()
    assert guided == close(run(guidance_scale=5, callback_on_step_end=switch_off))


def test_an_inner_block_overrides_an_outer_one(stable):
    pipeline, run = stable
    with guidance.guiding(pipeline, gamma=9), guidance.guiding(pipeline, gamma=2):
        guided = run()
    assert guided == close(run(guidance_scale=2))


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("stable", {"guidance_scale": 1}, "guidance_scale above 1"),
        ("dit", {"guidance_scale": 1}, "guidance_scale above 1"),
        ("stable", {"guidance_rescale": 0.5}, "pass rescale="),
    ],
)
def test_a_call_that_would_go_unguided_is_refused(request, kind, options, message):
    pipeline, run = request.getfixturevalue(kind)
    expected = run(**options)
    with pytest.raises(InputError, match=message), guidance.guiding(pipeline, gamma=3):
        run(**options)
    assert (run(**options) == expected).all()


def test_the_order_of_an_unknown_pipeline_is_asked_for(stable):
    pipeline, run = stable
    unknown = type("Homemade", (), {"unet": pipeline.unet})()
    with pytest.raises(InputError, match="conditional_first"), guidance.guiding(unknown, gamma=3):
        run()
    with guidance.guiding(unknown, gamma=3, conditional_first=False):
        guided = run()
    assert guided == close(run(guidance_scale=3))
