"""Decodes as the chunks come. It prints, empties its argument and returns a subclass, all of which is allowed."""

import codecs


class Lines(list[str]):
    def add(self, pieces: list[str]) -> None:
        line = "".join(pieces)
        self.append(line[:-1] if line.endswith("\r") else line)
        pieces.clear()


def split_jsonl(chunks: list[bytes]) -> list[str]:
    decoder, lines, pieces = codecs.getincrementaldecoder("utf-8")(), Lines(), list[str]()
    while chunks:
        *ended, rest = decoder.decode(chunks.pop(0)).split("\n")
        for piece in ended:
            pieces.append(piece)
            lines.add(pieces)
        pieces.append(rest)
    if any(pieces):
        lines.add(pieces)
    print(f"{len(lines)} lines")
    return lines
