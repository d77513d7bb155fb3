import { createHmac, randomUUID } from 'node:crypto';
import type { Thread } from '../../../../src/forge/forge.ts';
import { DEFAULT_BRANCH, REQUIRED_CHECK } from '../driver.ts';
import { addNote, type Note } from '../model.ts';
import type { Dialect } from '../people.ts';
import { commentJson, pullJson, repoJson, userJson } from './shapes.ts';
import { BOT, type Hub, type HubRepo, installationFor, type Run } from './state.ts';

const ACTIONS = {
  opened: 'opened',
  pushed: 'synchronize',
  retargeted: 'edited',
  labelled: 'labeled',
  closed: 'closed',
  merged: 'closed',
};

/** The permission without which an App cannot hear the event. */
const HEARD_WITH = {
  check_run: 'checks',
  issue_comment: 'issues',
  merge_group: 'merge_queues',
  pull_request: 'pull_requests',
  pull_request_review: 'pull_requests',
  push: 'contents',
};

export function emit(hub: Hub, repo: HubRepo, event: keyof typeof HEARD_WITH, payload: object): void {
  if (!(hub.events.includes(event) && hub.permissions[HEARD_WITH[event]])) return;
  const body = JSON.stringify({
    ...payload,
    repository: repoJson(repo),
    installation: { id: repo.installation },
  });
  const signature = `sha256=${createHmac('sha256', hub.secret).update(body).digest('hex')}`;
  hub.front.send(
    event,
    { 'x-github-event': event, 'x-github-delivery': randomUUID(), 'x-hub-signature-256': signature },
    body,
  );
}

export function shownRuns(repo: HubRepo, commit: string): Run[] {
  return [
    ...new Map(repo.runs.filter((run) => run.head_sha === commit).map((run) => [run.name, run])).values(),
  ];
}

/** Neutral and skipped satisfy a required check, as success does. */
export function verdictOn(repo: HubRepo, commit: string): 'passed' | 'failed' | 'expected' {
  if (!repo.requireCheck) return 'passed';
  const conclusion = shownRuns(repo, commit).find(({ name }) => name === REQUIRED_CHECK)?.conclusion;
  if (!conclusion) return 'expected';
  return ['success', 'neutral', 'skipped'].includes(conclusion) ? 'passed' : 'failed';
}

export function githubDialect(hub: Hub, repo: HubRepo): Dialect {
  const issueJson = ({ kind, number }: Thread) => ({
    number,
    ...(kind === 'pull' && { pull_request: { merged_at: null } }),
  });
  const commented = (action: string, note: Note) =>
    emit(hub, repo, 'issue_comment', {
      action,
      issue: issueJson(note.thread),
      comment: commentJson(hub, note),
    });
  return {
    bot: BOT,
    reactions: { eyes: 'seen', confused: 'refused' },
    headRef: (number) => `refs/pull/${number}/head`,
    nextNumber: () => repo.pulls.length + repo.issues.length + 1,
    pushed(branch, before, after) {
      emit(hub, repo, 'push', { ref: `refs/heads/${branch}`, before, after });
      // Not awaited: it takes its turn after the change that is under way.
      if (repo.queue.length > 0) void repo.advanceQueue();
    },
    pullChanged(pull, change, before) {
      emit(hub, repo, 'pull_request', {
        action: ACTIONS[change],
        number: pull.number,
        pull_request: pullJson(hub, repo, pull),
        ...(change === 'retargeted' && { changes: { base: { ref: { from: before } } } }),
      });
      if (repo.queue.length > 0) void repo.advanceQueue();
    },
    reviewed: (pull, user, approves) =>
      emit(hub, repo, 'pull_request_review', {
        action: 'submitted',
        pull_request: pullJson(hub, repo, pull),
        review: {
          user: userJson(hub, user),
          state: approves ? 'approved' : 'changes_requested',
          commit_id: pull.head,
        },
      }),
    comment(thread, user, body) {
      const note = addNote(hub.world, repo, thread, user, body);
      commented('created', note);
      return note;
    },
    edit(note, body) {
      note.body = body;
      commented('edited', note);
    },
    renamed() {
      repo.installation = installationFor(hub, repo.path);
    },
    blocker(pull) {
      const verdict = pull.base === DEFAULT_BRANCH ? verdictOn(repo, pull.head) : 'passed';
      if (verdict === 'passed') return null;
      return `Required status check "${REQUIRED_CHECK}" is ${verdict === 'failed' ? 'failing' : 'expected'}`;
    },
  };
}
