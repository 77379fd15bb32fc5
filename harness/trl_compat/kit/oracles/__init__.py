"""What the trainers should compute, in plain torch, from the papers and trl's docs.

`offline.run` and `online.run` train a real trainer and record which rows made up each batch. They
then train a second model on those batches by the definitions in `preference` and `policy_gradient`,
one unpadded row at a time. `Comparison` holds the two against each other.

Where trl has changed a definition on purpose, or a paper leaves it open, there are several
*readings*, and the trainer may follow any of them.
"""
