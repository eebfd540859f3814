"""Have a UCI engine search positions, each as if it were the first that it ever saw."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import chess
import chess.engine

from corpus_assets.chess.analysis.finding import LOG, engine_checksum
from corpus_assets.chess.analysis.process import EngineProcess
from corpus_assets.chess.options import AnalysisOptions
from corpus_assets.util.messages import unknown

# These are set if the engine has them. A book would answer at random, and without a score.
_USUAL_OPTIONS = {"Threads": 1, "OwnBook": False, "UCI_AnalyseMode": True, "UCI_ShowWDL": True}
_CLEAR_HASH = "Clear Hash"
_START_SECONDS, _PER_MILLE = 20, 1000


class Game(NamedTuple):
    """Hold a row of `games`, as far as it is needed to reach its positions."""

    game_id: int
    start_fen: str | None
    chess960: bool
    moves: Sequence[int]
    first_ply: int = 0  # the ply of `start_fen`, if that is all that is known of a game


class Verdict(NamedTuple):
    """A verdict is an engine's move in one position, and its score for the side to move."""

    best_move: str
    best_is_capture: bool
    cp: int | None = None
    mate: int | None = None
    wdl: list[int] | None = None


class UciEngine:
    """Start an engine and greet it. Whatever goes wrong with it raises a ProgramError."""

    def __init__(
        self, folder: Path, options: AnalysisOptions, check: Callable[[], None] = lambda: None
    ) -> None:
        self._process = EngineProcess(folder, options.engine, check)
        self._protocol = self._process.protocol
        self._start_timeout_s = options.timeout_s or _START_SECONDS
        try:
            self._process.run(self._protocol.initialize(), self._start_timeout_s)
            checksum = engine_checksum(folder, options.engine, self._texts(options.options))
        except BaseException:
            self.close()
            raise
        name = self._protocol.id.get("name", "")
        self.version = f"{name} ({checksum[:12]})"
        # UCI does not promise that `ucinewgame` clears the hash. Stockfish's does, and doing so
        # twice would cost milliseconds.
        has_button = _CLEAR_HASH in self._protocol.options and not name.startswith("Stockfish")
        self._buttons = {_CLEAR_HASH: None} if has_button else {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the engine, and every process that it started."""
        self._process.close()

    def _texts(self, given: Mapping[str, object]) -> list[str]:
        """List the values of the engine's text options, which may name files such as a network."""
        offered = self._protocol.options.values()
        values: dict[str, object] = {
            o.name.lower(): o.default for o in offered if o.type == "string"
        }
        values |= {name.lower(): value for name, value in given.items() if name.lower() in values}
        return [str(value or "") for name, value in values.items() if not LOG.search(name)]

    def configure(self, options: Mapping[str, int | float | str]) -> None:
        """Set one thread, no book, and then the user's options."""
        offered, self._process.doing = self._protocol.options, "while it was set up"
        if others := [name for name in options if name not in offered]:
            # UCI ignores the case of an option's name.
            problem = unknown("option", others[0], map(str.lower, offered))
            raise self._process.failure("failed", f"`options` has an {problem}")
        given = {name.lower() for name in options}
        usual = {k: v for k, v in _USUAL_OPTIONS.items() if k in offered and k.lower() not in given}
        # A float is sent as text, so that 1.5 is refused for a whole number, and not rounded.
        own = {offered[k].name: str(v) if isinstance(v, float) else v for k, v in options.items()}
        self._process.run(self._protocol.configure({**usual, **own}), self._start_timeout_s)

    def search(
        self, positions: Sequence[tuple[Game, int]], nodes: int, timeout_s: float
    ) -> list[Verdict]:
        """Search each given game at the given ply. A game's plies have to ascend."""
        return self._process.run(
            self._search(positions, chess.engine.Limit(nodes=nodes)), timeout_s
        )

    async def _search(
        self, positions: Sequence[tuple[Game, int]], limit: chess.engine.Limit
    ) -> list[Verdict]:
        verdicts, last = [], None
        for game, ply in positions:
            place = f"ply {game.first_ply + ply} of the game with game_id {game.game_id}"
            self._process.doing = f"at {place}"
            if game is not last:
                board = chess.Board(game.start_fen or chess.STARTING_FEN, chess960=game.chess960)
                last = game
            # The engine is sent the board's moves, so that it knows of repetitions.
            for move in game.moves[len(board.move_stack) : ply]:
                board.push(chess.Move(move % 64, move // 64 % 64, move // 4096 or None))
            verdicts.append(await self._judge(board, limit))
        return verdicts

    async def _judge(self, board: chess.Board, limit: chess.engine.Limit) -> Verdict:
        if board.chess960 and "UCI_Chess960" not in self._protocol.options:
            cure = 'Leave such games out with where = "not chess960".'
            raise self._process.failure("lacks UCI_Chess960, which it needs", cure)
        try:
            # python-chess sends `ucinewgame` whenever `game` is a new object.
            answer = await self._protocol.play(
                board, limit, game=object(), info=chess.engine.INFO_SCORE, options=self._buttons
            )
        except chess.engine.EngineError as error:
            if not isinstance(cause := error.args[0], ValueError):
                raise
            raise self._process.failure("answered with an illegal move", f"({cause})") from None
        if not (answer.move and board.is_legal(answer.move)):
            raise self._process.failure("answered with no legal move", f"({board.fen()})")
        verdict = Verdict(answer.move.uci(), board.is_capture(answer.move))
        if (score := answer.info.get("score")) is None:
            return verdict
        cp, mate = score.relative.score(), score.relative.mate()
        if abs(cp or 0) >= 1 << 31 or abs(mate or 0) >= 1 << 15:
            raise self._process.failure(f"gave the impossible score {score.relative}")
        odds = given.relative if (given := answer.info.get("wdl")) else None
        wdl = [odds.wins, odds.draws, odds.losses] if odds else None
        if wdl and not all(0 <= share <= _PER_MILLE for share in wdl):
            raise self._process.failure(f"gave the impossible wdl {wdl}")
        return verdict._replace(cp=cp, mate=mate, wdl=wdl)


def engine_version(options: AnalysisOptions, folder: Path) -> str:
    """Start an engine to learn its version: its `id name`, and a checksum of its files."""
    with UciEngine(folder, options) as engine:
        return engine.version
