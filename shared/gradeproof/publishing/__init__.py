"""Publishing the images of certified tasks, and making sure that they give nothing away."""
