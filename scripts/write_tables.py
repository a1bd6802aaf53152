from pathlib import Path

from censusgrid.core.files import load, replacing
from censusgrid.fit.gain import with_gain
from censusgrid.publish import tables
from censusgrid.publish.csv_files import labelled, with_kinds, write_csv
from censusgrid.publish.summary import spread_notes, summarise, unlearned_notes
from censusgrid.retrieve.provenance import notes_on
from censusgrid.workflow.job import Job, inputs_by, run


def main(job: Job) -> None:
    methods, years = job.params.methods, job.params.years
    scores = [score for path in job.input.scores for score in load(path)]
    totals = {
        (method, year): load(path)
        for method, files in inputs_by(job, "totals", methods).items()
        for year, path in zip(years, files, strict=True)
    }
    findings = {
        method: [with_gain(load(path)) for path in files]
        for method, files in inputs_by(job, "findings", methods).items()
    }
    notes = {f"{method} in {year}": spread_notes(rows) for (method, year), rows in totals.items()}
    for method, steps in findings.items():
        notes[f"the fit of {method}"] = unlearned_notes(steps) if job.params.has_covariates else []
    for year, path in zip(job.params.with_counts, job.input.censuses, strict=True):
        notes[f"counts of {year}"] = load(path).notes
    notes |= {"other years": job.params.stand_ins}
    notes |= {f"the source {Path(each).name}": notes_on(each) for each in job.input.downloads}
    notes |= dict(zip(job.params.subjects, map(load, job.input.notes), strict=True))

    of_the_variable = {
        "accuracy": with_kinds(tables.accuracy(scores), job.params.kinds),
        "totals": with_kinds(tables.totals(totals), job.params.kinds),
        "importance": tables.importance(findings),
        "fits": tables.fits(findings),
        "learners": tables.learners(findings),
    }
    for name, table in of_the_variable.items():
        write_csv(labelled(table, job.params.variable), job.output[name])
    write_csv(tables.notes(notes), job.output.notes)
    facts = job.params.simulated, job.params.validated, job.params.kinds
    summary = summarise(job.params.name, methods[0], years, scores, notes, *facts)
    with replacing(job.output.summary) as draft:
        draft.write_text(summary, encoding="utf-8")


run(main, globals())
