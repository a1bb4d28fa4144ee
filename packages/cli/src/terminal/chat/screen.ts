import { createKeyReader, type Input } from "./keys.js";

/** The content of the screen. `rows` must already be escaped. */
export interface Frame {
  readonly rows: readonly string[];
  readonly cursor: { readonly row: number; readonly column: number };
}

/** A terminal in raw mode, on the alternate screen. */
export interface Screen {
  /** Schedules a frame. Calls before it is drawn are coalesced. */
  update(): void;
  /** Schedules a frame that redraws every row. */
  repaint(): void;
  /** Restores the terminal and suspends the process, until the shell resumes it. */
  suspend(): void;
  /** Restores the terminal. Idempotent. */
  close(): void;
}

// Enable the alternate screen and bracketed paste. Disable autowrap, so that an overlong row cannot shift the others.
const ENTER_SEQUENCE = "\x1b[?1049h\x1b[?2004h\x1b[?7l";
const EXIT_SEQUENCE = "\x1b[?7h\x1b[?2004l\x1b[?25h\x1b[?1049l";
const FRAME_INTERVAL_MS = 16;

/** Switches to raw mode and the alternate screen, and passes input to `onInput`. */
export function openScreen(
  render: (columns: number, rows: number) => Frame,
  onInput: (input: Input) => void,
): Screen {
  const { stdin, stdout } = process;
  let isOpen = false;
  let drawnRows: readonly string[] = [];
  let isScheduled = false;
  let nextFrameTime = 0;

  function drawFrame() {
    isScheduled = false;
    if (!isOpen) return;
    const start = performance.now();
    const { rows, cursor } = render(stdout.columns || 80, stdout.rows || 24);
    const changes = rows.map((row, index) =>
      row === drawnRows[index] ? "" : `\x1b[${index + 1}H\x1b[2K${row}`,
    );
    drawnRows = rows;
    stdout.write(`\x1b[?25l${changes.join("")}\x1b[${cursor.row + 1};${cursor.column + 1}H\x1b[?25h`);
    // Wait at least as long as the frame took, so that slow rendering cannot starve input handling.
    const end = performance.now();
    nextFrameTime = end + Math.max(FRAME_INTERVAL_MS, end - start);
  }

  function update() {
    if (!isScheduled) setTimeout(drawFrame, Math.max(0, nextFrameTime - performance.now()));
    isScheduled = true;
  }

  function repaint() {
    drawnRows = [];
    update();
  }

  function enterScreen() {
    isOpen = true;
    stdin.setRawMode(true);
    stdout.write(ENTER_SEQUENCE);
    repaint();
  }

  function close() {
    if (!isOpen) return;
    isOpen = false;
    stdout.write(EXIT_SEQUENCE);
    stdin.setRawMode(false);
  }

  stdin.setEncoding("utf8").on("data", createKeyReader(onInput));
  stdout.on("resize", repaint);
  enterScreen();
  return {
    update,
    repaint,
    close,
    suspend() {
      if (process.platform === "win32") return;
      close();
      // Signal the whole process group, as the terminal would: npm can be the parent of this process.
      // The call returns when the job is resumed, or immediately if there is no job control.
      process.kill(0, "SIGTSTP");
      enterScreen();
      // A stopped process does not receive SIGWINCH, so refresh the terminal size.
      process.kill(process.pid, "SIGWINCH");
    },
  };
}
