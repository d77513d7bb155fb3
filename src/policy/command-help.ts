export interface CommandHelp {
  readonly usage: string;
  readonly summary: string;
  readonly flags: readonly string[];
}

function row(usage: string, summary: string): CommandHelp {
  return { usage, summary, flags: usage.match(/--\w+/g) ?? [] };
}

/** Every command, in the order in which help lists them. */
export const COMMAND_HELP = {
  plan: row('/plan', 'Reviews the pull request again.'),
  sync: row(
    '/sync ENV [APP…] [--cluster NAME] [--override REASON]',
    "Deploys this pull request, or on an issue the branch's tip. --override passes holds, windows, after and dependsOn once.",
  ),
  confirm: row(
    '/confirm [ENV]',
    'Allows exactly the deletions, or the merges of an override, that were shown.',
  ),
  retry: row('/retry [ENV]', 'Resumes the failed run at its failed step.'),
  cancel: row(
    '/cancel [ENV] [--kill]',

    'Starts no further step. --kill also deletes running hooks.',
  ),
  rollback: row(
    '/rollback ENV [APP…] [--cluster NAME] [--to SHA] [--hooks]',

    'Goes back to the last healthy revision and pins it. Hooks run only with --hooks.',
  ),
  hold: row('/hold ENV [--app APP] REASON', 'Stops every sync of the environment, or of one app.'),
  release: row('/release ENV [--app APP]', 'Lifts holds and pins, and lists what will ship.'),
  history: row('/history ENV', 'Shows what is deployed, since when, and who sent it.'),
  teardown: row('/teardown ENV APP', 'Deletes an app from the environment, after /confirm.'),
  help: row('/help', 'Lists these commands.'),
} as const;

export type CommandName = keyof typeof COMMAND_HELP;

export function isCommandName(word: string): word is CommandName {
  return Object.hasOwn(COMMAND_HELP, word);
}

export const COMMAND_NAMES: readonly CommandName[] = Object.keys(COMMAND_HELP).filter(isCommandName);
