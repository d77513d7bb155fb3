import type { Thread } from '../../../../src/forge/forge.ts';
import { addNote, type Pull, pullOf } from '../model.ts';
import { type Dialect, mergePull } from '../people.ts';
import { emit, noteHook, requestHook } from './hooks.ts';
import { pipelineFor, statusOf } from './pipelines.ts';
import { extractQuickActions } from './quick-actions.ts';
import { BOT, type Instance, type Project } from './state.ts';

const ACTIONS = {
  opened: 'open',
  pushed: 'update',
  retargeted: 'update',
  labelled: 'update',
  closed: 'close',
  merged: 'merge',
};

export function gitlabDialect(instance: Instance, project: Project): Dialect {
  const review = (approves: boolean) => (pull: Pull, user: string) => {
    pull.reviews.push({ user, approves, commit: pull.head, time: instance.world.now() });
    dialect.reviewed(pull, user, approves);
  };
  const effects: Record<string, (pull: Pull, user: string, argument: string) => unknown> = {
    approve: review(true),
    unapprove: review(false),
    merge: (pull) => mergePull(project, dialect, pull),
    close(pull) {
      pull.state = 'closed';
      dialect.pullChanged(pull, 'closed');
    },
    target_branch(pull, _user, branch) {
      const before = pull.base;
      pull.base = branch;
      dialect.pullChanged(pull, 'retargeted', before);
    },
  };

  /** Runs the quick actions as the author, and returns what is left of the text. */
  function interpret(thread: Thread, user: string, body: string): string {
    const { text, actions } = extractQuickActions(body);
    for (const { name, argument } of actions) {
      if (user === BOT) instance.front.violations.push(`The bot's text ran the quick action /${name}`);
      if (thread.kind === 'pull') effects[name]?.(pullOf(project, thread.number), user, argument);
    }
    return text;
  }

  const dialect: Dialect = {
    bot: BOT,
    reactions: { eyes: 'seen', confused: 'refused' },
    headRef: (number) => `refs/merge-requests/${number}/head`,
    nextNumber: (kind) => (kind === 'pull' ? project.pulls : project.issues).length + 1,
    pushed: (branch, before, after) =>
      emit(instance, project, 'Push Hook', {
        object_kind: 'push',
        ref: `refs/heads/${branch}`,
        before,
        after,
      }),
    pullChanged: (pull, change, before) =>
      requestHook(
        instance,
        project,
        pull,
        { action: ACTIONS[change], ...(change === 'pushed' && { oldrev: before }) },
        change === 'retargeted'
          ? { target_branch: { previous: before, current: pull.base } }
          : change === 'labelled'
            ? { labels: { current: pull.labels.map((title) => ({ title })) } }
            : {},
      ),
    reviewed(pull, user, approves) {
      const action = approves ? 'approved' : 'unapproved';
      addNote(
        instance.world,
        project,
        { kind: 'pull', number: pull.number },
        user,
        `${action} this merge request`,
        true,
      );
      requestHook(instance, project, pull, { action });
    },
    comment(thread, user, body) {
      const text = interpret(thread, user, body);
      if (!text) return null;
      const note = addNote(instance.world, project, thread, user, text);
      noteHook(instance, project, note, 'create');
      return note;
    },
    edit(note, body) {
      note.body = interpret(note.thread, note.author, body);
      noteHook(instance, project, note, 'update');
    },
    blocker(pull) {
      const pipeline = pipelineFor(project, pull, pull.head);
      const status = pipeline ? statusOf(pipeline) : 'missing';
      return project.requireCheck && status !== 'success'
        ? `The pipeline must succeed, and is ${status}`
        : null;
    },
  };
  return dialect;
}
