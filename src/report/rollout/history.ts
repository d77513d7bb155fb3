import { groupBy, unique } from '../../common/collections.ts';
import { timeText } from '../../common/time-text.ts';
import { compareText, listOf, plural } from '../../common/words.ts';
import { describe } from '../../manifest/resource.ts';
import type { TargetStatus } from '../../status/status.ts';
import {
  type Block,
  bullets,
  capped,
  fold,
  grid,
  heading,
  joined,
  type Line,
  mark,
  paragraph,
  strong,
} from '../document.ts';
import { gateLines, pastRunLine, resultLine, stateLine, versionLines } from '../status/words.ts';
import { firstThatFits } from '../writers/write-markdown.ts';

const by = (actor: string | null): string => (actor === null ? '' : ` by ${actor}`);

/** What one environment runs, and what it ran before. No list has more than `most` entries. */
export function statusBlocks(targets: readonly TargetStatus[], most: number): Block[] {
  if (targets.length === 0) return paragraph([['Nothing has been deployed here.']]);
  const several = unique(targets.map(({ cluster }) => cluster)).length > 1;
  const name = ({ app, cluster }: TargetStatus): string => (several ? `${app} on ${cluster}` : app);
  const names = (some: readonly TargetStatus[]): string =>
    some.length === targets.length && some.length > 1 ? 'all' : listOf(unique(some.map(name)), 3);

  const holds = [
    ...groupBy(targets, ({ hold }) => (hold ? `${by(hold.actor)}: ${hold.reason}` : '')),
  ].flatMap(([why, held]): Line[] =>
    why
      ? [
          [
            mark('warning'),
            ' ',
            strong('On hold'),
            held.length < targets.length ? ` (${names(held)})` : '',
            why,
          ],
        ]
      : [],
  );
  const rows = targets.slice(0, most).map((target) => {
    const { since, history, checkedAt, state, sync } = target;
    const actor = history.find(({ time }) => time === since)?.actor;
    const what = [
      ...versionLines(target, 4),
      ...(since ? [[`since ${timeText(since)}${actor ? by(actor) : ''}`]] : []),
    ];
    const checked =
      state === 'unknown'
        ? target.message
        : `checked ${timeText(checkedAt)}${sync === 'Synced' ? ', in sync' : ''}`;
    return [
      [[strong(name(target))]],
      what,
      [stateLine(target), ...gateLines({ ...target, hold: null }), [checked]],
    ];
  });
  const entries = targets
    .flatMap((target) => target.history.map((entry) => ({ ...entry, target })))
    .sort((a, b) => compareText(b.time, a.time));
  const past = [
    ...groupBy(entries, (each) =>
      [timeText(each.time), each.commit, each.kind, each.result, each.actor].join(),
    ).values(),
  ];
  const pastRows = past
    .slice(0, most)
    .flatMap((same) =>
      same
        .slice(0, 1)
        .map((run) => [
          [[timeText(run.time)]],
          [pastRunLine(run)],
          [[names(same.map(({ target }) => target))]],
          [resultLine(run)],
        ]),
    );
  const listed = (title: string, pick: (target: TargetStatus) => Line[]): Block[] => {
    const lines = targets.flatMap((target) =>
      pick(target).map((line) => joined([[name(target)], line], ': ')),
    );
    return fold(`${title} (${lines.length})`, bullets(capped(lines, most)));
  };
  const left = targets.length - rows.length;
  return [
    ...paragraph(capped(holds, most)),
    ...grid(['App', 'Deployed', 'State'], rows),
    ...paragraph([[left ? `Left out to fit: ${plural(left, 'target')}.` : '']]),
    ...listed('Drift in the cluster', ({ drift }) => drift.map((line) => [line])),
    ...listed('Removed from Git, still in the cluster', ({ orphans }) => orphans.map((id) => [describe(id)])),
    ...fold(
      `History (${pastRows.length < past.length ? `last ${pastRows.length} of ` : ''}${past.length})`,
      grid(['When', 'What', 'Apps', 'Result'], pastRows),
    ),
  ];
}

/** The reply to `/history`. */
export function historyMarkdown(
  environment: string,
  targets: readonly TargetStatus[],
  { budgetBytes }: { budgetBytes: number },
): string {
  const title = heading(`Deployed in ${environment}`);
  function* versions(): Generator<Block[]> {
    for (const most of [500, 200, 100, 50, 20, 5, 0]) yield [...title, ...statusBlocks(targets, most)];
    yield title;
  }
  return firstThatFits(versions(), budgetBytes);
}
