"""What the trainers should compute, in plain torch, from the papers and trl's docs.

`offline.run` and `online.run` train a real trainer and record which rows made up each batch. Each
step is then taken again on a second model, from the same weights and one unpadded row at a time, by
the definitions. `Comparison` holds the two against each other.

Where trl has changed a definition on purpose, or a paper leaves it open, there are several
*readings*, and the trainer may follow any of them.
"""
