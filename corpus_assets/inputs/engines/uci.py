"""Have a UCI engine search positions, each as if it were the first that it ever saw."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import chess
import chess.engine

from corpus_assets.inputs.engines.process import EngineProcess
from corpus_assets.spec.methods import Program
from corpus_assets.util.messages import unknown

# These are set if the engine has them. A book would answer at random, and without a score.
_USUAL_OPTIONS = {"Threads": 1, "OwnBook": False, "UCI_AnalyseMode": True}
_CLEAR_HASH = "Clear Hash"


class Game(NamedTuple):
    """Hold a row of `games`, as far as it is needed to reach its positions."""

    game_id: int
    start_fen: str | None
    chess960: bool
    moves: Sequence[int]


class Verdict(NamedTuple):
    """A verdict is an engine's move in one position, and its score for the side to move."""

    game_id: int
    ply: int
    best_move: str
    cp: int | None
    mate: int | None


class UciEngine:
    """Start an engine and greet it. Whatever goes wrong with it raises an EngineError."""

    def __init__(
        self, folder: Path, program: Program, check: Callable[[], None] = lambda: None
    ) -> None:
        self._process = EngineProcess(folder, program.command, check)
        self._protocol, self._start_timeout_s = self._process.protocol, program.start_timeout_s
        try:
            self._process.run(self._protocol.initialize(), self._start_timeout_s)
        except BaseException:
            self.close()
            raise
        self.name = self._protocol.id.get("name", "")
        # UCI does not promise that `ucinewgame` clears the hash. Stockfish's does, and doing so
        # twice would cost milliseconds.
        has_button = _CLEAR_HASH in self._protocol.options and not self.name.startswith("Stockfish")
        self._buttons = {_CLEAR_HASH: None} if has_button else {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the engine, and every process that it started."""
        self._process.close()

    def configure(self, options: Mapping[str, int | float | str]) -> None:
        """Set one thread, no book, and then the user's options."""
        offered, self._process.doing = self._protocol.options, "while it was set up"
        for name in (name for name in options if name not in offered):
            problem = unknown("option", name, map(str.lower, offered))  # UCI ignores their case
            raise self._process.failure("failed", f"`options` has an {problem}")
        given = {name.lower() for name in options}
        usual = {k: v for k, v in _USUAL_OPTIONS.items() if k in offered and k.lower() not in given}
        # As text, 1.5 is refused where a whole number is due, and not rounded.
        own = {offered[k].name: str(v) if isinstance(v, float) else v for k, v in options.items()}
        self._process.run(self._protocol.configure({**usual, **own}), self._start_timeout_s)

    def search(
        self, positions: Sequence[tuple[Game, int]], nodes: int, timeout_s: float
    ) -> list[Verdict]:
        """Search each game after so many plies. A game's plies have to ascend."""
        return self._process.run(
            self._search(positions, chess.engine.Limit(nodes=nodes)), timeout_s
        )

    async def _search(
        self, positions: Sequence[tuple[Game, int]], limit: chess.engine.Limit
    ) -> list[Verdict]:
        verdicts, last = [], None
        for game, ply in positions:
            self._process.doing = f"at ply {ply} of the game with game_id {game.game_id}"
            if game is not last:
                board = chess.Board(game.start_fen or chess.STARTING_FEN, chess960=game.chess960)
                last = game
            # The engine is sent the board's moves, so that it knows of repetitions.
            for move in game.moves[len(board.move_stack) : ply]:
                board.push(chess.Move(move % 64, move // 64 % 64, move // 4096 or None))
            verdicts.append(Verdict(game.game_id, ply, *await self._judge(board, limit)))
        return verdicts

    async def _judge(
        self, board: chess.Board, limit: chess.engine.Limit
    ) -> tuple[str, int | None, int | None]:
        if board.chess960 and "UCI_Chess960" not in self._protocol.options:
            cure = 'Leave such games out with where = "not chess960".'
            raise self._process.failure("lacks UCI_Chess960, which it needs", cure)
        try:
            # To python-chess another object is another game, for which it sends `ucinewgame`.
            answer = await self._protocol.play(
                board, limit, game=object(), info=chess.engine.INFO_SCORE, options=self._buttons
            )
        except chess.engine.EngineError as error:
            if not isinstance(cause := error.args[0], ValueError):
                raise
            raise self._process.failure("answered with an illegal move", f"({cause})") from None
        if not (answer.move and board.is_legal(answer.move)):
            raise self._process.failure("answered with no legal move", f"({board.fen()})")
        if (score := answer.info.get("score")) is None:
            return answer.move.uci(), None, None
        cp, mate = score.relative.score(), score.relative.mate()
        if abs(cp or 0) >= 1 << 31 or abs(mate or 0) >= 1 << 15:
            raise self._process.failure(f"gave the impossible score {score.relative}")
        return answer.move.uci(), cp, mate
