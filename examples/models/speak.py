"""Speaks a line of phonemes with a Piper voice. The length of the sound depends on what is said."""

import argparse
import json
import time
import unicodedata
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

import tilewright

VOICES, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
HELLO_WORLD = "həlˈoʊ wˈɜːld."  # noqa: RUF001


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("phonemes", nargs="?", default=HELLO_WORLD, help="IPA, as `espeak-ng -q --ipa` writes it")
    parser.add_argument("-o", type=Path, default=Path("speech.wav"))
    arguments = parser.parse_args()

    settings = json.loads(Path(hf_hub_download(VOICES, f"{VOICE}.json")).read_bytes())
    numbers = settings["phoneme_id_map"]
    phonemes = unicodedata.normalize("NFD", " ".join(arguments.phonemes.split()))
    if unknown := sorted(set(phonemes) - set(numbers)):
        parser.error(f"the voice has no phonemes {' '.join(unknown)}")
    # The voice was trained with marks for the start and the end, and a blank between any two symbols.
    symbols = [number for symbol in "_".join(f"^{phonemes}$") for number in numbers[symbol]]
    scales = [settings["inference"][key] for key in ("noise_scale", "length_scale", "noise_w")]
    session = tilewright.InferenceSession(hf_hub_download(VOICES, VOICE))

    start = time.perf_counter()
    sound = session.run(None, {"input": [symbols], "input_lengths": [len(symbols)], "scales": scales})[0].ravel()
    seconds, rate = time.perf_counter() - start, settings["audio"]["sample_rate"]
    with wave.open(str(arguments.o), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((np.clip(sound, -1, 1) * 32767).astype("<i2").tobytes())
    print(f"spoke {len(sound) / rate:.2f} s in {seconds:.2f} s; wrote {arguments.o}")


if __name__ == "__main__":
    main()
